"""rq-dashboard's pages, over routes of our own that read and change keys through the store alone."""
