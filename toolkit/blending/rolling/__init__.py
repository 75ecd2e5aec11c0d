"""`rolling_blend`: a blend that is fitted anew as time passes, on earlier rows alone."""
