"""The parts of the interior-point method."""
