"""From a plan to stored captures."""
