"""Masked arrays.

NumPy's own code is not traced, since data decides its types: a mask with nothing masked may shrink to
`nomask`. Here every masked array has a full mask, and a flag that says whether NumPy's would be there.
"""
