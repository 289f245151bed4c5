"""American and Bermudan options by randomised least-squares Monte Carlo."""
