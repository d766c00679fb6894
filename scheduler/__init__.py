"""The scheduler: timers, dead leases, periodic resyncs, the inbox, and repairs."""
