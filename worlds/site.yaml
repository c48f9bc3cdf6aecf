# Corridors, rooms and halls with several ways between stations, and troubles on the short ones.
generator: site
seed: 1
