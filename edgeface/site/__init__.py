"""Many doors from one gallery, through a broker that is trusted with nothing."""
