"""From a command to finished run folders: planning, executing and sweeping."""
