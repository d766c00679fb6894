"""From flags, variables and files to settings, and from the names given with -c to plans."""
