apiVersion: v2
name: farside-job
description: One Farside job, as an Indexed Job
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.29.0-0"
