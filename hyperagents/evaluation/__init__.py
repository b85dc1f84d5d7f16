"""Measuring variants: splits, the domain contract, script domains, and the evidence that plans share."""
