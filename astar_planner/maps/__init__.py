"""Map types, file readers, inflation, and the conversion between metres and cells."""
