"""Trading on bars: the broker, the strategy interface, the back-test and its figures."""
