"""The steps that the estimators share: proposals, EM and the choice of the count."""
