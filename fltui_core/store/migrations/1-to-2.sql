-- Format 2 adds the metrics table and the confusion matrix.

CREATE TABLE metrics (
    round INTEGER NOT NULL,
    client INTEGER, -- NULL for the server's
    split TEXT NOT NULL, -- train, validation, test or own
    name TEXT NOT NULL,
    value REAL
);
CREATE INDEX metrics_of_server ON metrics (split, name, round) WHERE client IS NULL;
CREATE INDEX metrics_of_clients ON metrics (split, name, round) WHERE client IS NOT NULL;

CREATE TABLE confusion (
    round INTEGER NOT NULL,
    target TEXT NOT NULL,
    prediction TEXT NOT NULL,
    samples INTEGER NOT NULL -- never 0: such cells have no row
);

CREATE VIEW metrics_table AS SELECT round, client, split, name, value FROM metrics;

CREATE VIEW confusion_table AS SELECT round, target, prediction, samples FROM confusion;

INSERT INTO metrics
SELECT round, NULL, 'test', 'accuracy', accuracy FROM rounds WHERE accuracy IS NOT NULL
UNION ALL SELECT round, NULL, 'test', 'loss', loss FROM rounds WHERE loss IS NOT NULL
UNION ALL SELECT round, client, 'test', 'accuracy', accuracy FROM scores WHERE accuracy IS NOT NULL
UNION ALL SELECT round, client, 'own', 'accuracy', own_accuracy FROM scores WHERE own_accuracy IS NOT NULL;
