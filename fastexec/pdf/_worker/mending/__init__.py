"""Making a copy of a page that PDFium draws rightly, where it would get the page itself wrong.

Most pages need none. A copy holds one page, so it costs the same in a document of any length.
"""
