# This ablation changes nothing. Ablation files have no package header, because attnlab applies them last.
# They override even the command line.
{}
