"""The derivation notes as the package reads them: finding them, and setting them as HTML."""
