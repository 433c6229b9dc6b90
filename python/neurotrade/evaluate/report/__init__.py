"""One offline HTML file that tells what a result or a sweep is worth."""
