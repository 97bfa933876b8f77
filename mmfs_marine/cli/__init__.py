"""The `mmfs-marine` command: arguments, progress and errors."""
