"""The self-contained pages. Python works out the figures, and the scripts beside it only draw them."""
