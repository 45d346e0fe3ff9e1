usage:
  software-stack-deployment:
    conda: false
    apptainer: false
  report: true
