"""Marginal maximum likelihood (Bock & Aitkin, 1981), for any design."""
