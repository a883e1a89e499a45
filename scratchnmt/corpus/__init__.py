"""From files to pairs of sentences: formats, languages, downloads and splits."""
