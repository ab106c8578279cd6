shapeproof_test(audit SOURCES audit_test.cc LINK shapeproof_audit)
