"""How closely, and at what price in diameter and degree, a family can meet a request for any number of nodes."""
