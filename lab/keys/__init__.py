"""Registering images and verifying photos of them. Nothing here touches a catalog."""
