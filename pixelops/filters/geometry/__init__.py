"""What a run on shapes alone tells about a picture model."""
