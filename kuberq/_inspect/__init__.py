"""What `status`, `explain`, `doctor` and the metrics know about a fleet, and how it is shown."""
