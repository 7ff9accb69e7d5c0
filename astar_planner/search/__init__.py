"""The queues that the compiled searches share."""
