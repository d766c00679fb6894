"""The classes behind the public names in `kuberq`."""
