"""The parts that the Review tabs of both gametes are put together from."""
