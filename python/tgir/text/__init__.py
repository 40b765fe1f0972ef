"""Words, dates, numbers and lists, as catalogues and readers write them."""
