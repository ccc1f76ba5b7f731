"""Finding the hours whose price or grid was out of the ordinary."""
