"""What a run is asked to do: flags and config files, presets, and sizes for a small corpus."""
