extends: [spectral:oas]
rules:
  # Whoever runs the service is its contact.
  info-contact: off
