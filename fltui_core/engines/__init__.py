"""The engines that carry out clients' tasks (`sim`, `fleet` and `superlink`), and Flower's Grid over them."""
