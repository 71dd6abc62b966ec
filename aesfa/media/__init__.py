"""All reading and writing of images and video."""
