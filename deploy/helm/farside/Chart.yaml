apiVersion: v2
name: farside
description: Farside's control service and gateway
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
