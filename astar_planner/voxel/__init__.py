"""Flight: searches over voxels."""
