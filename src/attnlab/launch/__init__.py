"""From a command to finished run folders: planning, executing and sweeping. Only `execute` and its helpers need torch."""
