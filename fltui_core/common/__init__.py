"""What every other package needs: errors, units, paths, and reading the files that users write."""
