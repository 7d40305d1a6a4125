"""Times each kernel in all its spellings, with fixed and with open sizes."""
