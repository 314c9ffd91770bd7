"""Models applied to pictures: `Filter`, pixel conventions and tiling."""
