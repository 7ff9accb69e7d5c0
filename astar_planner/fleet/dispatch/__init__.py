"""Traffic control for a running fleet, whose robots get goals at any time."""
