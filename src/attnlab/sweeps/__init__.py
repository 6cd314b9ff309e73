"""What a sweep runs next. The name is plural, because `attnlab.sweep` is a function."""
