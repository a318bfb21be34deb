"""The public object. Outside ids and titles stop here."""
