"""The covers, marked pictures and captures of runs: choosing, excluding and exporting them."""
