steps: [{text: Done.}]
