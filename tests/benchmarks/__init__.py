"""`make bench`: what durability costs, measured from outside and beside other systems."""
