"""Files that people download from SMARD, ENTSO-E and Energy-Charts: what their headers and names mean."""
