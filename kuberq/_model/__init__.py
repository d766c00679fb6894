"""What a controller declares, and what that comes to once its options are known. No I/O happens here."""
