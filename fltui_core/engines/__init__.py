"""Holds the engines that run clients' tasks (`sim`, `fleet` and `superlink`), and a Flower Grid that uses them."""
