"""The chat page, and the backups that the Colab notebook makes."""
