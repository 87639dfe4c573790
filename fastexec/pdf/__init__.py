"""Rendering PDFs to images on process workers. It uses only the public executor API."""
