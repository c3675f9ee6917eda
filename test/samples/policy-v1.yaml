version: 1
policy: ws://127.0.0.1:8000
family: pi0
units: degrees
rate: 30
cameras:
  top: {key: observation/image, size: [224, 224], fit: pad}
  wrist: {key: observation/wrist_image, size: [224, 224], fit: pad}
