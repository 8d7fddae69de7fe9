capsule: object
address: int
